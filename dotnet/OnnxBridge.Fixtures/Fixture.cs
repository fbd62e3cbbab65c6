using System.Globalization;
using Microsoft.ML;

namespace OnnxBridge.Fixtures;

/// <summary>A pipeline to train.</summary>
/// <param name="Name">Its folder.</param>
/// <param name="Api">The call that it is about, as a user writes it.</param>
/// <param name="Columns">The columns of <see cref="Row"/> that it takes, separated by spaces.</param>
/// <param name="Fit">Trains it on those columns.</param>
public sealed record Fixture(string Name, string Api, string Columns, Func<IDataView, ITransformer> Fit)
{
    private static readonly Row[] Training = Row.Make(400, seed: 1), Test = Row.Make(60, seed: 2), HeldOut = Row.Make(200, seed: 3);

    public Fixture(string name, string api, string columns, IEstimator<ITransformer> estimator)
        : this(name, api, columns, estimator.Fit)
    {
    }

    /// <summary>In place of Model.Save with the schema. It is given the model, the training data and the path.</summary>
    public Action<ITransformer, IDataView, string>? Save { get; init; }

    /// <summary>Writes model.zip, test rows as data.csv, and other such rows as heldout.csv.</summary>
    public void Write(MLContext ml, string root)
    {
        string[] names = Columns.Split(' ');
        IDataView all = ml.Data.LoadFromEnumerable(Training), data = ml.Transforms.SelectColumns(names).Fit(all).Transform(all);
        string folder = Directory.CreateDirectory(Path.Combine(root, Name)).FullName;
        (Save ?? ((model, _, path) => ml.Model.Save(model, data.Schema, path)))(Fit(data), data, Path.Combine(folder, "model.zip"));

        IEnumerable<(string Name, object Value)> Cells(Row row) => data.Schema.SelectMany(column =>
            typeof(Row).GetProperty(column.Name)!.GetValue(row) is var value && value is Array vector
                ? vector.Cast<object>().Select((item, slot) => ($"{column.Name}.{slot}", item))
                : [(column.Name, value!)]);
        foreach ((string name, Row[] rows) in new[] { ("data.csv", Test), ("heldout.csv", HeldOut) })
        {
            File.WriteAllLines(Path.Combine(folder, name), rows
                .Select(row => string.Join(',', Cells(row).Select(cell => Quoted(cell.Value))))
                .Prepend(string.Join(',', Cells(rows[0]).Select(cell => cell.Name))));
        }
    }

    private static string Quoted(object value)
    {
        string text = Convert.ToString(value, CultureInfo.InvariantCulture)!;
        return text.Length == 0 || text[0] is ' ' or '/' || text.AsSpan().IndexOfAny(",\"\n") >= 0 ? $"\"{text.Replace("\"", "\"\"")}\"" : text;
    }
}
