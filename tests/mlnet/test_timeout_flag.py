import pytest

from bridge.cli import main


@pytest.mark.parametrize("command", ["validate", "export"])
def test_the_timeout_flag_reaches_the_validation(command, trained, tmp_path, capsys):
    folder, output = trained / "sdca_logistic", ["-o", tmp_path / "model.onnx"] * (command == "export")
    arguments = [command, folder / "model.zip", "--data", folder / "data.csv", *output, "--timeout", 0]
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == 2 and "the timeout must be above 0" in capsys.readouterr().err
