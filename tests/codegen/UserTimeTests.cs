using System;
using Xunit;

public sealed class UserTimeTests
{
    [Fact]
    public void OnlyAnInputWithAZoneConvertsALocalTime()
    {
        using var model = new Times.Model();
        var local = new DateTime(1970, 1, 1, 9, 0, 1, DateTimeKind.Local);
        var given = model.Predict(new Times.Model.Input { Start = local, End = local });
        Assert.Equal(32_401_000_000, given.Start);
        Assert.Equal(new DateTimeOffset(local).ToUnixTimeSeconds() * 1_000_000, given.End);
    }

    [Fact]
    public void NullIsMissingAndTicksAreRoundedDown()
    {
        using var model = new Times.Model();
        var given = model.Predict(new Times.Model.Input { Start = DateTime.UnixEpoch.AddTicks(-1), End = null });
        Assert.Equal((-1, long.MinValue), (given.Start, given.End));
    }
}
