openapi: 3.0.3
info: {title: Bank, version: "1"}
paths:
  /balance:
    get:
      operationId: balance
      parameters: &parameters
        - {name: ref, in: query, required: true, schema: {type: string}}
        - {name: customer, in: query, required: true, schema: {type: string}}
        - {name: conversation, in: query, required: true, schema: {type: string}}
      responses: {"200": {description: The balance}}
  /credit:
    post:
      operationId: credit
      description: Acts once for each idempotency key.
      parameters: *parameters
      responses: {"200": {description: Credited}}
  /pay:
    post:
      operationId: pay
      description: Acts on every request.
      parameters: *parameters
      responses: {"200": {description: Paid}}
