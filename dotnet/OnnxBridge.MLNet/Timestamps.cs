namespace OnnxBridge.MLNet;

/// <summary>A DateTime crosses as microseconds since 1970. The lowest int64 is missing, which to ML.NET is the default.</summary>
internal static class Timestamps
{
    public static DateTime ToDateTime(long microseconds) =>
        microseconds == long.MinValue ? default : new(checked(DateTime.UnixEpoch.Ticks + (microseconds * TimeSpan.TicksPerMicrosecond)));

    public static long ToMicroseconds(DateTime time) =>
        (time.Ticks / TimeSpan.TicksPerMicrosecond) - (DateTime.UnixEpoch.Ticks / TimeSpan.TicksPerMicrosecond);
}
