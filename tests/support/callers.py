def holding(credential):
    return {"Authorization": f"Bearer {credential}"}


async def staff(engine, role, **options):
    """The headers of a new key with this role."""
    return holding((await engine.playcall.keys.create(f"some-{role}", roles=[role], **options)).secret)


async def customer(engine, conversation=None, **options):
    return holding((await engine.playcall.tokens.mint(conversation or engine.id, **options)).token)
