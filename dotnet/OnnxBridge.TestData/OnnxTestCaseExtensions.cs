using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>A further form of <c>Verify</c>. As an extension, it never makes the call of another form ambiguous.</summary>
public static class OnnxTestCaseExtensions
{
    /// <summary>
    /// Calls your own code in place of a session for every data set, and throws <see cref="OnnxMismatchException"/>
    /// naming each output that differs.
    /// </summary>
    /// <param name="function">
    /// Gets copies of the inputs by name, and returns all outputs in the model's order, as Run gives them for
    /// session.OutputNames. This method disposes the inputs and all the values returned.
    /// </param>
    /// <param name="tolerance">One to use in place of the case's.</param>
    /// <param name="onUnchecked">After a pass, gets a sentence on each thing that was not checked. By default they go to standard error.</param>
    public static void Verify(
        this OnnxTestCase testCase,
        Func<IReadOnlyDictionary<string, OrtValue>, IEnumerable<OrtValue>> function,
        OnnxTolerance? tolerance = null,
        Action<string>? onUnchecked = null)
    {
        _ = function ?? throw new ArgumentNullException(nameof(function));
        IReadOnlyList<string> names = (testCase ?? throw new ArgumentNullException(nameof(testCase))).Signature.Outputs.Names;
        testCase.Verify(ByName, tolerance, onUnchecked);

        IReadOnlyDictionary<string, OrtValue> ByName(IReadOnlyDictionary<string, OrtValue> inputs)
        {
            List<OrtValue> outputs = [.. function(inputs) ?? []];
            if (outputs.Count == names.Count)
            {
                return Enumerable.Range(0, names.Count).ToDictionary(index => names[index], index => outputs[index]);
            }

            outputs.ForEach(output => new Burial { Value = output }.Dispose());
            throw new OnnxMismatchException(
                $"case {Faults.Quoted(testCase.Name)}: the model has {names.Count} output(s) ({Faults.Listed(names)}), "
                + $"and the function returned {outputs.Count}: return them all in that order, or return them by name");
        }
    }
}
