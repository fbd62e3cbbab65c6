using System.Text.Json;
using Microsoft.ML;
using Microsoft.ML.Data;
using OnnxBridge.Fixtures;

// Writes NAME/model.zip and NAME/data.csv under the given folder, and index.json for the transforms and trainers.
string root = Directory.CreateDirectory(args[0]).FullName;
var ml = new MLContext(seed: 1);
var index = new List<object>();
foreach ((string group, IEnumerable<Fixture> fixtures) in new[] { ("Transforms", Transforms.All(ml, root)), ("Trainers", Trainers.All(ml)) })
{
    foreach (Fixture fixture in fixtures)
    {
        fixture.Write(ml, root);
        index.Add(new { name = fixture.Name, group, api = fixture.Api });
    }
}

// The forms in which models are saved.
TransformsCatalog t = ml.Transforms;
IEstimator<ITransformer> Regression() => t.Categorical.OneHotEncoding("Colour")
    .Append(t.Concatenate("Features", "Colour", "X")).Append(ml.Regression.Trainers.OnlineGradientDescent("Target", learningRate: 0.01f));
const string columns = "X Target Colour";
new Fixture("with_schema", "", columns, Regression()).Write(ml, root);
new Fixture("no_schema", "", columns, Regression()) { Save = (model, _, path) => ml.Model.Save(model, (DataViewSchema?)null, path) }.Write(ml, root);
TextLoader loader = ml.Data.CreateTextLoader([new("X", DataKind.Single, 0), new("Target", DataKind.Single, 1), new("Colour", DataKind.String, 2)], ',');
new Fixture("with_loader", "", columns, Regression()) { Save = (model, _, path) => ml.Model.Save(model, loader, path) }.Write(ml, root);
new Fixture("date_column", "", "X Date", t.CopyColumns("Out", "X")).Write(ml, root);
new Fixture("custom_mapping", "", "X", t.CustomMapping(new Doubling().GetMapping(), "Doubling")).Write(ml, root);
IDataView unusual = ml.Data.LoadFromEnumerable<Unusual>([]);
ITransformer copies = t.CopyColumns("Key2", "Key").Append(t.CopyColumns("Many2", "Many")).Fit(unusual);
ml.Model.Save(copies, unusual.Schema, Path.Combine(Directory.CreateDirectory(Path.Combine(root, "key_and_varying")).FullName, "model.zip"));
File.WriteAllText(Path.Combine(root, "index.json"), JsonSerializer.Serialize(index));
