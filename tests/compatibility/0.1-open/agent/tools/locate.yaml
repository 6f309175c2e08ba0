description: Where the customer is.
function: {}
read_only: true
