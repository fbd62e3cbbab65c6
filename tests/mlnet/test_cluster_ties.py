"""A cluster's score is a distance, so the lowest wins."""

import numpy as np
import onnx
import pyarrow.csv

from bridge import mlnet, serde


def tampered(model, column, *nodes):
    """The export with `nodes` behind one output. They read its value as `right`, and give `wrong`."""
    proto, output = serde.to_proto(model), f"{column}.output"
    for node in proto.graph.node:
        for names in (node.input, node.output):
            names[:] = ["right" if name == output else name for name in names]
    proto.graph.node.extend(map(onnx.parser.parse_node, [*nodes, f'"{output}" = Identity(wrong)']))
    return serde.from_proto(proto)


def test_a_tie_between_clusters_is_one_between_the_nearest(trained):
    pipeline = mlnet.load(trained / "kmeans/model.zip")
    table = pyarrow.csv.read_csv(trained / "kmeans/data.csv")
    distances = np.array(pipeline.transform(table)["Score"].to_pylist())
    nearest, second, farthest = np.sort(distances).T
    row = np.argmin((second - nearest) / (farthest - nearest))
    atol = (second[row] + farthest[row]) / 2 - nearest[row]
    verdicts = []
    for cluster in np.argsort(distances[row])[1:]:
        key = f"key = Constant<value = uint32[1, 1] {{{cluster + 1}}}>()"
        model = tampered(
            pipeline.to_onnx(), "PredictedLabel", key, "size = Shape(right)", "wrong = Expand(key, size)"
        )
        # One flip among these rows is rare, since the others all belong to that cluster.
        rows = table.take([row, *np.resize(np.flatnonzero(distances.argmin(axis=1) == cluster), 10)])
        verdicts.append(mlnet.validate(pipeline, rows, onnx=model, atol=atol, probe=False).verdict)
    assert verdicts == ["agrees", "differs"]
