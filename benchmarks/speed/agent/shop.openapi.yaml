openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /orders/{order_id}:
    get:
      operationId: get_order
      summary: Look up an order.
      parameters: [{name: order_id, in: path, required: true, schema: {type: string}}]
      responses: {"200": {description: The order}}
  /refunds:
    post:
      operationId: refund_order
      summary: Refund an order.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [order_id], properties: {order_id: {type: string}}}
      responses: {"200": {description: The refunded order}}
