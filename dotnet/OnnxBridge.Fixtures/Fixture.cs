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
    private static readonly Row[] Training = Row.Make(400, test: false), Test = Row.Make(60, test: true);

    public Fixture(string name, string api, string columns, IEstimator<ITransformer> estimator)
        : this(name, api, columns, estimator.Fit)
    {
    }

    /// <summary>In place of Model.Save with the schema. It is given the model, the training data and the path.</summary>
    public Action<ITransformer, IDataView, string>? Save { get; init; }

    /// <summary>Writes model.zip, and test rows as data.csv.</summary>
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
        File.WriteAllLines(Path.Combine(folder, "data.csv"), Test
            .Select(row => string.Join(',', Cells(row).Select(cell => Convert.ToString(cell.Value, CultureInfo.InvariantCulture))))
            .Prepend(string.Join(',', Cells(Test[0]).Select(cell => cell.Name))));
    }
}
