using System.Reflection;

namespace OnnxBridge.Interop;

/// <summary>Calls a private generic method for an item type that is known only at run time.</summary>
internal static class Generic
{
    public static TResult Call<TResult>(Type owner, string method, Type item, params object[] arguments) =>
        (TResult)owner.GetMethod(method, BindingFlags.NonPublic | BindingFlags.Static)!.MakeGenericMethod(item).Invoke(null, arguments)!;
}
