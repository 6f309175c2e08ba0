"""Short ways to write the parts of an OpenAPI file."""

TEXT = {"type": "string"}
NUMBER = {"type": "number"}
FORM = "application/x-www-form-urlencoded"


def record(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def parameter(name, location="query", schema=TEXT, **more):
    return {"name": name, "in": location, "schema": schema, **more}


SPELLINGS = ["1.10", "007", "1e3", "1E+3", "0x1F", "NO", "on", "1_000", "12:30", "2024-05-20", "-0", "7"]
