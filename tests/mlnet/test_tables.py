from bridge import mlnet


def test_blank_rows_are_counted_in_a_file_of_a_given_encoding(trained, tmp_path):
    (tmp_path / "rows.csv").write_text("X,Target,Colour\n1,2,red\n,,\n\n1,2,b\n\n", "utf-16")
    result = mlnet.validate(trained / "with_schema/model.zip", tmp_path / "rows.csv", encoding="utf-16")
    assert (result.rows, result.notes) == (2, ("2 blank row(s) were passed over",))
