openapi: 3.1.0
info:
  title: The demo shop
  version: "1"
paths:
  /orders/{order_id}:
    get:
      operationId: getOrder
      summary: Look up an order.
      parameters:
        - {name: order_id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "404": {$ref: "#/components/responses/Refusal"}
  /refunds:
    get:
      operationId: listRefunds
      summary: List the refunds that the shop has paid.
      responses:
        "200":
          description: The refunds, oldest first.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Refund"}
    post:
      operationId: createRefund
      summary: Pay an order back in full.
      parameters:
        - name: Idempotency-Key
          in: header
          required: true
          description: A request with a key that was used before gets the same refund, and pays nothing.
          schema: {type: string, minLength: 1, maxLength: 255}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [order_id]
              properties:
                order_id: {type: string}
      responses:
        "201":
          description: The refund.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Refund"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
components:
  schemas:
    Order:
      type: object
      required: [item, price, status, returnable]
      properties:
        item: {type: string}
        price: {type: string}
        status: {type: string, enum: [packing, shipped, delivered]}
        returnable: {type: boolean}
        reason: {type: string, description: Why the order cannot be returned.}
    Refund:
      type: object
      required: [refund_id, order_id, amount]
      properties:
        refund_id: {type: string}
        order_id: {type: string}
        amount: {type: string}
  responses:
    Refusal:
      description: Nothing was changed.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}
