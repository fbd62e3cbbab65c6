using Microsoft.ML;
using Xunit;

/// <summary>ML.NET and the class that was generated for its export, side by side.</summary>
public class TextModelTests
{
    [Theory]
    [InlineData("The QUICK brown fox", "red")]
    [InlineData("Größe ÉCOLE İstanbul 年齢 😀", "green")]
    [InlineData("good\r\nbad, GOOD!", "never seen")]
    [InlineData("", "")]
    public void TheExportPredictsWhatMLNetPredicts(string text, string colour)
    {
        var ml = new MLContext();
        using var engine = ml.Model.CreatePredictionEngine<Row, Prediction>(ml.Model.Load("model.zip", out _));
        using var export = new Shop.Reviews();

        Prediction expected = engine.Predict(new Row { Messy = text, Colour = colour });
        var actual = export.Predict(new Shop.Reviews.Input { Messy = text, Colour = colour });

        Assert.Equal(expected.PredictedLabel, actual.PredictedLabel);
        Assert.Equal(expected.Score, actual.Score, 1e-4);
    }

    public class Row
    {
        public string Messy { get; set; } = "";

        public string Colour { get; set; } = "";

        public bool Flag { get; set; }
    }

    public class Prediction
    {
        public bool PredictedLabel { get; set; }

        public float Score { get; set; }
    }
}
