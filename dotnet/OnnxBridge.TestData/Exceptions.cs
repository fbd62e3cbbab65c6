namespace OnnxBridge.TestData;

/// <summary>Test data cannot be read or written, is damaged, or does not fit its model.</summary>
public class OnnxTestDataException(string message, Exception? innerException = null) : Exception(message, innerException);

/// <summary>An output, or an input made by preprocessing, differs from the expected one.</summary>
public sealed class OnnxMismatchException(string message) : Exception(message);
