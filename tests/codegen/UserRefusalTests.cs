using System;
using System.IO;
using System.Linq;
using Microsoft.ML.OnnxRuntime.Tensors;
using Xunit;

namespace Shop.Tests;

/// <summary>Gives the classes of conftest.py the rows and the files that they must refuse.</summary>
public sealed class UserRefusalTests
{
    private static Loans.Model.Input Row(Action<Loans.Model.Input>? change = null)
    {
        var row = new Loans.Model.Input { Age = 40, NetIncome = 3, City = "Oslo", Job = "cook", Rooms = 2 };
        change?.Invoke(row);
        return row;
    }

    private static Loans.Model Load(string name) => new(Path.Combine(AppContext.BaseDirectory, "cases", "files", $"{name}.onnx"));

    private static string Refusal(Func<object> call) => Assert.Throws<ArgumentException>(call).Message;

    [Fact]
    public void ARefusedRowIsNamedWithItsPropertyAndValue()
    {
        using var model = new Loans.Model();
        string Third(Action<Loans.Model.Input> change) => Refusal(() => model.Predict([Row(), Row(), Row(change)]));
        Assert.Equal("Age of row 2 is NaN, but the model takes no missing value there.", Third(row => row.Age = double.NaN));
        Assert.Equal("NetIncome of row 2 is -Infinity, but the model takes no infinity there.", Third(row => row.NetIncome = double.NegativeInfinity));
        Assert.Equal("City of row 2 is null, but the model takes no missing value there.", Third(row => row.City = null!));
        Assert.Equal("Rooms of row 2 is 0, but the model takes only the categories 1, 2, 3.", Third(row => row.Rooms = 0));
        Assert.Equal(
            "City of row 0 is \"oslo\", but the model takes only the categories \"Bergen\", \"Oslo\", \"Tromsø \"<&>\"\".",
            Refusal(() => model.Predict(Row(row => row.City = "oslo"))));
    }

    [Fact]
    public void WhatTheModelTakesGetsAnAnswer()
    {
        using var model = new Loans.Model();
        Loans.Model.Input[] rows =
        [
            Row(row => row.NetIncome = double.NaN), Row(row => row.Job = null), Row(row => row.Job = "pilot"),
            Row(row => row.City = "Tromsø \"<&>\""), Row(row => row.Age = -1e39), Row(row => row.Age = 0),
        ];
        Assert.All(model.Predict(rows), answer => Assert.Equal(1, answer.Probabilities.Sum(), 1e-6));
    }

    [Theory]
    [InlineData(0, 3, "is 3, but the model takes only the categories 0.5, 2.0, 7.0.")]
    [InlineData(1, -2.5, "is -2.5, but the model takes no negative number there.")]
    [InlineData(1, 0, "is 0, but the model takes no zero there.")]
    [InlineData(9, -1e39, "is -1E+39, which is too large for the model.")]
    [InlineData(19, double.PositiveInfinity, "is Infinity, but the model takes no infinity there.")]
    [InlineData(0, 0.5, null)]
    [InlineData(9, double.NaN, null)]
    [InlineData(9, -3e38, null)]
    public void EachSlotOfAMatrixHasItsOwnRule(int slot, double value, string? fault)
    {
        using var model = new Matrix.Model();
        var row = new Matrix.Model.Input { X = [.. Enumerable.Repeat(2.0, 20)] };
        row.X[slot] = value;
        Assert.Equal(fault is null ? null : $"X[{slot}] of row 0 {fault}", Record.Exception(() => model.Predict(row))?.Message);
    }

    [Theory]
    [InlineData(-1, "is -1, but the model takes no number below 0 there.")]
    [InlineData(0, null)]
    [InlineData(3, null)]
    [InlineData(4, "is 4, but the model takes no number above 3 there.")]
    public void ANumberMustLieInTheModelsRange(long kids, string? fault)
    {
        using var model = new Counts.Model();
        var row = new Counts.Model.Input { Kids = kids };
        Assert.Equal(fault is null ? null : $"Kids of row 0 {fault}", Record.Exception(() => model.Predict(row))?.Message);
    }

    [Fact]
    public void ARetrainedFileBringsItsOwnCategories()
    {
        using Loans.Model model = Load("retrained");
        Assert.Contains(model.Predict(Row(row => row.City = "Town 7")).Label, Loans.Model.Classes);
        Assert.Matches("^City of row 0 is \"Bergen\", .* and 2 more", Refusal(() => model.Predict(Row(row => row.City = "Bergen"))));
    }

    [Fact]
    public void AFileThatDoesNotSayWhatItRefusesLoads()
    {
        using Loans.Model model = Load("no rules"), own = new();
        Assert.Equal(own.Predict(Row()).Probabilities, model.Predict(Row()).Probabilities);
        Assert.Equal("Job of row 0 is null.", Refusal(() => model.Predict(Row(row => row.Job = null))));
    }

    [Theory]
    [InlineData("reordered", "its classes are \"bad\", \"good\", \"fair\", but Classes is \"bad\", \"fair\", \"good\"")]
    [InlineData("no classes", "its metadata lists no classes")]
    [InlineData("unrelated", "it has no input \"age\", only \"X\"")]
    [InlineData("more inputs", "it also takes \"debt\"")]
    [InlineData("float age", "its input \"age\" is float[?,1], but the class has double[?,1]")]
    [InlineData("one row", "its input \"age\" is double[1,1], but the class has double[?,1]")]
    [InlineData("row by row", "it is proven only for one row at a time")]
    public void AFileThatDoesNotFitIsRefused(string name, string fault) =>
        Assert.Contains($"{name}.onnx does not fit the class Loans.Model: {fault}", Refusal(() => Load(name)));

    [Fact]
    public void DimensionsOfOneNameMustBeEqual()
    {
        using var model = new Masked.Model();
        var input = new Masked.Model.Input { Ids = new DenseTensor<long>(new[] { 2, 4 }), Mask = new DenseTensor<long>(new[] { 1, 4 }) };
        Assert.Equal("The dimension \"B\" must have one size, but is 2 in Ids (axis 0) and 1 in Mask (axis 0).", Refusal(() => model.Predict(input)));
    }
}
