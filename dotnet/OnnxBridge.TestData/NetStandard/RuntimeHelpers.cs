namespace System.Runtime.CompilerServices;

/// <summary>The compiler calls this for a range of an array. Embedded hides the class from friend assemblies.</summary>
[Microsoft.CodeAnalysis.Embedded]
internal static class RuntimeHelpers
{
    public static T[] GetSubArray<T>(T[] array, Range range) => array.AsSpan(range).ToArray();
}
