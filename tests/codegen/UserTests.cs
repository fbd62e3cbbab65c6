using System;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Xunit;

namespace Shop.Tests;

/// <summary>Uses the generated class as an application would.</summary>
public sealed class UserTests
{
    private static Churn.Input Row(double age) => new() { Age = age, City = "Oslo", Visits = [1, 2] };

    [Fact]
    public void OneRowAndManyRowsHaveTypedAnswers()
    {
        using var model = new Churn();
        Churn.Output one = model.Predict(Row(41.5));
        Assert.Equal(("Oslo", 83.0), (one.Label, one.Twice));
        Assert.Equal([-1f, -2f], one.Probabilities);
        Assert.Equal([2.0, 4.0], model.Predict(new[] { 1.0, 2.0 }.Select(Row)).Select(row => row.Twice));
        Assert.Empty(model.Predict(Array.Empty<Churn.Input>()));
        Assert.Equal(["no", "\"yes\""], Churn.Classes);
    }

    [Fact]
    public void ABadValueIsNamedWithItsRow()
    {
        using var model = new Churn();
        Churn.Input[] rows = [Row(1), Row(2)];
        rows[1].Visits = [1];
        Assert.Equal("Visits of row 1: the model takes 2 values, got 1.", Assert.Throws<ArgumentException>(() => model.Predict(rows)).Message);
        rows[0].City = null!;
        Assert.Equal("City of row 0 is null.", Assert.Throws<ArgumentException>(() => model.Predict(rows)).Message);
    }

    [Fact]
    public void NothingOfAnEarlierRowReachesALaterOne()
    {
        using var model = new Churn();
        Assert.Throws<ArgumentException>(() => model.Predict(new Churn.Input { Age = 9, City = "Oslo", Visits = [9] }));
        string[] cities = ["Llanfairpwllgwyngyll, Ynys Môn", "", "Å"];
        Churn.Output[] answers = [.. cities.Select((city, i) => model.Predict(new Churn.Input { Age = i, City = city, Visits = [i, 1] }))];
        Assert.Equal(cities, answers.Select(answer => answer.Label));
        Assert.Equal([0.0, 2.0, 4.0], answers.Select(answer => answer.Twice));
        Assert.Equal([0f, -1f, -2f], answers.Select(answer => answer.Probabilities[0]));
    }

    [Fact]
    public void ThreadsGetTheirOwnAnswersUntilOneOfThemDisposesTheModel()
    {
        var model = new Churn();
        int calls = 0;
        Parallel.For(0, 8, age => Assert.Throws<ObjectDisposedException>(void () =>
        {
            while (true)
            {
                Assert.Equal(2.0 * age, model.Predict(Row(age)).Twice);
                if (Interlocked.Increment(ref calls) >= 2000)
                {
                    model.Dispose();
                }
            }
        }));
    }
}
