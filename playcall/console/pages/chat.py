"""The customer's chat page. It holds nothing itself: its script calls the API with the customer's token."""

from fastapi import APIRouter, Request, Response

from playcall.console.web import render, setup_of

root = APIRouter()


@root.get("/chat")
async def chat(request: Request) -> Response:
    setup = setup_of(request)
    data = {"needsToken": setup.sign_ins is not None, "origins": setup.origins}
    return render(request, "chat.html", data=data, framed_by=["'self'", *setup.origins])
