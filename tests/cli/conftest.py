import pytest

from gpuspectral.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command on the CPU in an empty folder. Returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(words):
        try:
            status = main([*words.split(), "--device", "cpu"])
        except SystemExit as exit:
            status = exit.code
        return status, "".join(capsys.readouterr())

    return run
