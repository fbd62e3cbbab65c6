
	map_empty*