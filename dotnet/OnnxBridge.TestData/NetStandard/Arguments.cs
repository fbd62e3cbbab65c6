using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;

namespace OnnxBridge.TestData.NetStandard;

/// <summary>
/// This folder gives netstandard2.0 the members of .NET 8 that the library calls, under the same names, so that the
/// other folders are written for .NET 8 alone. These are the checks of arguments.
/// </summary>
internal static class Arguments
{
    extension(ArgumentNullException)
    {
        public static void ThrowIfNull([NotNull] object? argument, [CallerArgumentExpression(nameof(argument))] string name = "") =>
            _ = argument ?? throw new ArgumentNullException(name);
    }

    extension(ArgumentException)
    {
        public static void ThrowIfNullOrEmpty([NotNull] string? argument, [CallerArgumentExpression(nameof(argument))] string name = "")
        {
            ArgumentNullException.ThrowIfNull(argument, name);
            _ = argument.Length > 0 ? argument : throw new ArgumentException("The value cannot be an empty string.", name);
        }
    }

    extension(ArgumentOutOfRangeException)
    {
        public static void ThrowIfNegative(int value, [CallerArgumentExpression(nameof(value))] string name = "") =>
            _ = value >= 0 ? value : throw new ArgumentOutOfRangeException(name, value, "It must not be negative.");

        public static void ThrowIfGreaterThanOrEqual(int value, int limit, [CallerArgumentExpression(nameof(value))] string name = "") =>
            _ = value < limit ? value : throw new ArgumentOutOfRangeException(name, value, $"It must be less than {limit}.");
    }

    extension(ObjectDisposedException)
    {
        public static void ThrowIf([DoesNotReturnIf(true)] bool condition, object instance)
        {
            if (condition)
            {
                throw new ObjectDisposedException(instance.GetType().FullName);
            }
        }
    }
}
