from pathlib import Path

import pytest

from lspsearch import UserError
from lspsearch.data import tables


def read(text, name="classes.csv"):
    Path(name).write_bytes(text.encode())
    return {
        entry.name: [tables.code_text(code) for code in entry.codes] for entry in tables.from_file(Path(name)).entries
    }


@pytest.mark.parametrize(
    "text",
    [
        "name,r,g,b\nsky,1,2,3\nroad sign,200,0,0\n",
        '\ufeffName ; R ; G ; B\r\n\r\n sky ;1;2;3\r\n"road sign"; 200 ;0;0\r\n;;;\r\n',
        'My classes,,,\n\nr,g,b,class name,notes\n1.0,2.0,3.0,sky,\n200,0,0,road sign,"a, b"\n',
        "id\tlabel\tcolor\n0\tsky\t#010203\n1\troad sign\t#C80000",
        "# label:color_rgb:parts:actions\nsky:1,2,3::\nroad sign:200,0,0::\n",
        "1 2 3\tsky\n200 0 0\t\troad sign",
        "sky,1,2,3\nroad sign,200,0,0",
    ],
)
def test_colour_tables(text):
    assert read(text) == {"sky": ["0", "1,2,3"], "road sign": ["1", "200,0,0"]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("_classes.csv", "Pixel Value, Class\n1, road sign\n0, sky"),
        ("classes.txt", "sky\nroad sign\n\n"),
        ("classes.txt", "__ignore__\nsky\nroad sign"),
        ("classes.csv", "Name\nsky\nroad sign"),
        ("classes.csv", 'id,name\n0E+00,sky\n1.0,"road\nsign"'),
        ("classes.txt", "1: road sign\n0: sky"),
        ("classes.json", '{"1": "road sign", "0": "sky"}'),
        ("classes.json", '{"road sign": 1, "sky": 0}'),
        ("classes.json", '["sky", "road sign"]'),
    ],
)
def test_value_tables(name, text):
    assert list(read(text, name).items()) == [("sky", ["0"]), ("road sign", ["1"])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,r,g,b\nsky,1,2,3\nroad,1,2,3", ":3: 1,2,3 already stands for 'sky'"),
        ("name,r,g,b\nsky,1,2,300", ":2: '1,2,300' is not"),
        ("name,r,g,b\nsky,1,2", ":2: has fewer columns"),
        ("id,name\n0,\n", ":2: a class needs a name"),
        ("filename,cat,dog\na.jpg,x,y\n", ":1: expected one name a line, or a header"),
        ("id,name\n#REF!,sky\n1,road", ":2: '#REF!' is not"),
        ("\n", ": lists no classes"),
    ],
)
def test_mistakes_name_their_line(text, message):
    with pytest.raises(UserError, match=f"classes.csv{message}"):
        read(text)
