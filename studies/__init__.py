"""Ready studies. This file lets the folder ship in the wheel as lspsearch.studies."""
