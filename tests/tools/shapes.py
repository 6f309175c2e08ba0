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
