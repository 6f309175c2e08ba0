"""Finding and using controls as a person does: by their names, and with keys."""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def box(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


async def say(page, name, text):
    await box(page, name).fill(text)
    await box(page, name).press("Enter")


async def press(page, key):
    await page.keyboard.press("Escape")
    await page.keyboard.press(key)
