using System.Text.Json;
using System.Text.RegularExpressions;
using Microsoft.ML;
using Microsoft.ML.Data;
using OnnxBridge.Fixtures;

// Usage: FOLDER [PATTERN]. Writes a folder for each pipeline whose name matches, and lists them in index.json.
// The pipelines come from every class that has a method All, and that class's name is their group.
string root = Directory.CreateDirectory(args[0]).FullName;
var pattern = new Regex(args.ElementAtOrDefault(1) ?? "");
var index = new List<object>();
foreach (Type type in typeof(Fixture).Assembly.GetExportedTypes().OrderByDescending(type => type.Name, StringComparer.Ordinal))
{
    var context = new MLContext(seed: 1);
    var fixtures = (IEnumerable<Fixture>?)type.GetMethod("All")?.Invoke(null, [context, root]) ?? [];
    foreach (Fixture fixture in fixtures.Where(fixture => pattern.IsMatch(fixture.Name)))
    {
        fixture.Write(context, root);
        index.Add(new { name = fixture.Name, group = Regex.Replace(type.Name, "(?<=[a-z])(?=[A-Z])", " "), api = fixture.Api });
    }
}

// The forms in which models are saved.
var ml = new MLContext(seed: 1);
TransformsCatalog t = ml.Transforms;
IEstimator<ITransformer> Regression() => t.Categorical.OneHotEncoding("Colour")
    .Append(t.Concatenate("Features", "Colour", "X")).Append(ml.Regression.Trainers.OnlineGradientDescent("Target", learningRate: 0.01f));
const string columns = "X Target Colour";
new Fixture("with_schema", "", columns, Regression()).Write(ml, root);
new Fixture("no_schema", "", columns, Regression()) { Save = (model, _, path) => ml.Model.Save(model, (DataViewSchema?)null, path) }.Write(ml, root);
TextLoader loader = ml.Data.CreateTextLoader([new("X", DataKind.Single, 0), new("Target", DataKind.Single, 1), new("Colour", DataKind.String, 2)], ',');
new Fixture("with_loader", "", columns, Regression()) { Save = (model, _, path) => ml.Model.Save(model, loader, path) }.Write(ml, root);
new Fixture("date_column", "", "X Date", t.CopyColumns("Out", "X")).Write(ml, root);
var trees = ml.Regression.Trainers.FastTree("Target", numberOfTrees: 3);
new Fixture("date_as_ticks", "", "Date Target", t.Conversion.ConvertType("Ticks", "Date").Append(t.Concatenate("Features", "Ticks")).Append(trees)).Write(ml, root);
new Fixture("date_as_category", "", "Date", t.Conversion.MapValueToKey("Key", "Date")).Write(ml, root);
new Fixture("date_fields", "", "Date Target", t.CustomMapping(new Calendar().GetMapping(), "Calendar")
    .Append(t.Concatenate("Features", "Month", "Hour")).Append(trees)).Write(ml, root);
new Fixture("custom_mapping", "", "X", t.CustomMapping(new Doubling().GetMapping(), "Doubling")).Write(ml, root);
new Fixture("custom_then_trainer", "", "X Target", t.CustomMapping(new Doubling().GetMapping(), "Doubling")
    .Append(t.Concatenate("Features", "Twice")).Append(ml.Regression.Trainers.OnlineGradientDescent("Target", learningRate: 0.01f))).Write(ml, root);
new Fixture("contributions", "", "Features Target", data =>
{
    var trained = ml.Regression.Trainers.OnlineGradientDescent("Target", learningRate: 0.01f).Fit(data);
    return trained.Append(t.CalculateFeatureContribution(trained).Fit(trained.Transform(data)));
}).Write(ml, root);
IDataView unusual = ml.Data.LoadFromEnumerable<Unusual>([]);
ITransformer copies = t.CopyColumns("Key2", "Key").Append(t.CopyColumns("Many2", "Many")).Fit(unusual);
ml.Model.Save(copies, unusual.Schema, Path.Combine(Directory.CreateDirectory(Path.Combine(root, "key_and_varying")).FullName, "model.zip"));
File.WriteAllText(Path.Combine(root, "index.json"), JsonSerializer.Serialize(index));
