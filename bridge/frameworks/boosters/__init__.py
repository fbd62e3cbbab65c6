"""LightGBM and XGBoost as Sources: their files, bare Boosters, category columns and stock converters."""
