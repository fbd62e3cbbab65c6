"""One converter for each kind of ML.NET stage, in folders that are named as ML.NET's namespaces are."""
