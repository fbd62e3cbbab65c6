using System.Globalization;
using System.Reflection;
using Exported;
using Microsoft.ML.OnnxRuntime;

/// <summary>One way to score the rows of a folder's rows.tsv, starting from row objects.</summary>
internal abstract class Contender(string folder)
{
    protected string Folder { get; } = folder;

    public static Contender Of(string folder, string who, int rows)
    {
        Type? model = Type.GetType($"{Path.GetFileName(folder)}_{who}.Model");
        Contender made = who switch
        {
            "mlnet" => new MLNet(folder),
            "m2cgen" => new M2cgen(folder, model!.GetMethod("Score")!.CreateDelegate<Func<double[], double[]>>()),
            _ => (Contender)Activator.CreateInstance(
                typeof(Generated<,>).MakeGenericType(model!.GetNestedType("Input")!, model.GetNestedType("Output")!), folder, who, model)!,
        };
        made.Read(rows);
        return made;
    }

    public abstract void Read(int rows);

    public virtual void Load()
    {
    }

    public abstract void OneByOne();

    public virtual void Together() => OneByOne();

    /// <summary>One number for each row: its score, or its last probability.</summary>
    public abstract IEnumerable<double> Scores();

    protected static double Number(string text) => text == "nan" ? double.NaN : double.Parse(text, CultureInfo.InvariantCulture);

    protected IEnumerable<string[]> Lines() => File.ReadLines(Path.Combine(Folder, "rows.tsv")).Select(line => line.Replace("\"", "").Split('\t'));
}

/// <summary>A generated class, on one thread.</summary>
internal sealed class Generated<TInput, TOutput>(string folder, string who, Type type) : Contender(folder)
    where TInput : new()
{
    private TInput[] rows = [];
    private Func<TInput, TOutput> one = null!;
    private Func<IEnumerable<TInput>, TOutput[]> many = null!;

    public override void Read(int count)
    {
        string[] names = Lines().First();
        rows = [.. Lines().Skip(1).Take(count).Select(cells =>
        {
            var row = new TInput();
            foreach (PropertyInfo property in typeof(TInput).GetProperties())
            {
                property.SetValue(row, property.PropertyType.IsArray ? Array.ConvertAll(cells, Number) : Parsed(cells, names, property));
            }

            return row;
        })];
    }

    public override void Load()
    {
        string library = Path.Combine(Folder, who, "Model");
        object model = who == "managed" ? Activator.CreateInstance(type, Path.Combine(library, "model.managed"))! : OnOneThread(library);
        one = type.GetMethod("Predict", [typeof(TInput)])!.CreateDelegate<Func<TInput, TOutput>>(model);
        many = type.GetMethod("Predict", [typeof(IEnumerable<TInput>)])!.CreateDelegate<Func<IEnumerable<TInput>, TOutput[]>>(model);
    }

    public override void OneByOne()
    {
        foreach (TInput row in rows)
        {
            one(row);
        }
    }

    public override void Together() => many(rows);

    public override IEnumerable<double> Scores()
    {
        PropertyInfo score = typeof(TOutput).GetProperty("Score") ?? typeof(TOutput).GetProperty("Probabilities") ?? typeof(TOutput).GetProperties()[0];
        return many(rows).Select(output => score.GetValue(output)).Select(value =>
            Convert.ToDouble(value is Array all ? all.GetValue(all.Length - 1) : value, CultureInfo.InvariantCulture));
    }

    private static object Parsed(string[] cells, string[] names, PropertyInfo property)
    {
        string text = cells[Array.FindIndex(names, name => name.Equals(property.Name, StringComparison.OrdinalIgnoreCase))];
        return property.PropertyType == typeof(string) ? text : Convert.ChangeType(Number(text), property.PropertyType, CultureInfo.InvariantCulture);
    }

    private object OnOneThread(string library) =>
        Activator.CreateInstance(type, Path.Combine(library, "model.onnx"), new SessionOptions { IntraOpNumThreads = 1 })!;
}

/// <summary>m2cgen's nested ifs. Its arrays are made beforehand.</summary>
internal sealed class M2cgen(string folder, Func<double[], double[]> score) : Contender(folder)
{
    private double[][] rows = [];

    public override void Read(int count) => rows = [.. Lines().Skip(1).Take(count).Select(cells => Array.ConvertAll(cells, Number))];

    public override void OneByOne() => Array.ForEach(rows, row => score(row));

    public override IEnumerable<double> Scores() => rows.Select(row => score(row)[^1]);
}

/// <summary>ML.NET's PredictionEngine for one row, and its Transform for many.</summary>
internal sealed class MLNet(string folder) : Contender(folder)
{
    private Trip[] rows = [];
    private Trained model = null!;

    public override void Read(int count) => rows = [.. Trip.Read(Path.Combine(Folder, "rows.tsv")).Take(count)];

    public override void Load() => model = new(Path.Combine(Folder, "model.zip"));

    public override void OneByOne() => model.OneByOne(rows);

    public override void Together() => model.AllAtOnce(rows);

    public override IEnumerable<double> Scores() => model.AllAtOnce(rows).Select(score => (double)score);
}
