using System;
using System.Linq;
using Microsoft.ML.OnnxRuntime.Tensors;
using Xunit;

namespace Shop.Tests;

/// <summary>Uses the classes of the slow suite as an application would.</summary>
public sealed class UserTensorTests
{
    [Fact]
    public void AWrongShapeIsRefusedByName()
    {
        using var model = new Default.Model();
        var error = Assert.Throws<ArgumentException>(() => model.Predict(new() { X = new DenseTensor<float>(new[] { 1, 2 }) }));
        Assert.Equal("X: the model takes the shape [2], got [1,2].", error.Message);
    }

    [Fact]
    public void ArraysWhoseLengthsShareANameMustBeEquallyLong()
    {
        using var model = new Paired.Model();
        Paired.Model.Input[] rows = [new() { Ids = [5], Mask = [1] }, new() { Ids = [5, 6], Mask = [1] }];
        var error = Assert.Throws<ArgumentException>(() => model.Predict(rows));
        Assert.Equal("The dimension \"T\" must have one size, but is 2 in Ids of row 1 and 1 in Mask of row 1.", error.Message);
    }

    [Fact]
    public void AZipMapGivesADictionary()
    {
        using var model = new Zipped.Model();
        Zipped.Model.Output one = model.Predict(new Zipped.Model.Input { X = [1, 2] });
        Assert.Equal((2f, 1f), (one.Names["b"], one.Numbers[7]));
    }

    [Fact]
    public void AShortRowIsNotPaddedToTheLengthOfAnother()
    {
        using var model = new Tokens.Model();
        Tokens.Model.Output[] rows = model.Predict([new() { Text = "a b" }, new() { Text = "c" }]);
        Assert.Equal([2, 1], rows.Select(row => row.Words.Length));
    }
}
