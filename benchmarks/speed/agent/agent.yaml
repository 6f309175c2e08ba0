name: shop
start: orders
