from playcall.worker.parts import Activities, Parts

WORKFLOWS: list[type] = []


async def wire(parts: Parts) -> Activities:
    return []
