"""The permission that each of the console's routes needs. One that is missing here fails the tests."""

from playcall.gateway.auth.permissions import Permission as P
from tests.support.route_permissions import PUBLIC

ROUTES = {
    "GET /": PUBLIC,
    "GET /chat": PUBLIC,
    "GET /console/static/{name}": PUBLIC,
    "GET /console/": (P.AUTHOR, P.DESK, P.SEARCH),
    "POST /console/api/sign-in": PUBLIC,
    "POST /console/api/sign-out": PUBLIC,
    "GET /console/playbooks": P.AUTHOR,
    "GET /console/preview": P.AUTHOR,
    "GET /console/tools": P.AUTHOR,
    "GET /console/companion": P.AUTHOR,
    "GET /console/api/draft": P.AUTHOR,
    "POST /console/api/draft/deploy": P.AUTHOR,
    "GET /console/api/draft/file": P.AUTHOR,
    "PUT /console/api/draft/file": P.AUTHOR,
    "DELETE /console/api/draft/file": P.AUTHOR,
    "POST /console/api/draft/next-actions": P.AUTHOR,
    "GET /console/api/draft/tools": P.AUTHOR,
    "POST /console/api/draft/trials": P.AUTHOR,
    "POST /console/api/draft/simulations": P.AUTHOR,
    "POST /console/api/preview/steps": P.AUTHOR,
    "POST /console/api/preview/prompt": P.AUTHOR,
    "POST /console/api/preview/file": P.AUTHOR,
    "GET /console/desk": P.DESK,
    "GET /console/api/desk": P.DESK,
    "GET /console/conversations": P.SEARCH,
    "POST /console/api/conversations": P.SEARCH,
    "GET /console/conversations/{conversation}": P.SEARCH,
    "POST /console/api/conversations/{conversation}/replay": P.AUDIT,
    "GET /console/overview": P.SEARCH,
}
