# One customer's opening for each procedure of ABCD. They are model-written and model-labelled.
Initiate Refund: I changed my mind about the jacket I ordered and want my money back.
Update Refund: I already asked for a refund, but I need to add another item to it.
Refund Status: It has been a week, has my refund gone through yet?
Return Due to Stain: The shirt came with a big mark on the sleeve, I want to send it back.
Return Due to Color: These boots are brown and I ordered black. Can I return them?
Return Due to Size: The jeans are too tight, I need to send them back.
Status Mystery Fee: There is an extra charge on my order that I don't recognise.
Status Delivery Time: The confirmation says it comes on Monday morning but I asked for the evening.
Status Payment Method: My order shows PayPal, but I meant to pay for it with my card.
Status Quantity: The email says I ordered two sweaters and I only wanted one.
Manage Upgrade: Can I switch my order to overnight shipping?
Manage Downgrade: I don't need it so fast after all, can I have the cheaper shipping?
Manage Create: I forgot to put a pair of boots in my order, can you add them?
Manage Cancel: Please take the jacket off my order, I don't want it any more.
Recover Username: I can't remember what name I log in with.
Recover Password: I forgot my password and can't get in.
Reset Two-Factor Auth: I lost the phone that gets my login codes.
Invalid Credit Card: The site keeps rejecting my Visa at checkout.
Cart Not Updating: I add things and my basket stays empty.
Search Not Working: Whatever I type in the search box, nothing comes up.
Website Too Slow: Your pages take forever to load today.
Status Service Added: There is a new service on my subscription that I never signed up for.
Status Service Removed: I got an email saying that my subscription service was taken off my account.
Status Shipping Question: Does my account include free international shipping?
Status Credit Missing: I was promised $40 of store credit and it isn't in my account.
Manage Change Address: I moved house and need to update my details.
Manage Change Name: My surname is spelled wrong on my profile.
Manage Change Phone: I have a new mobile number for my account.
Manage Payment Method: I want to change the default way I pay.
Bad Price Competitor: Another store sells the same jacket for $20 less.
Bad Price Yesterday: These boots were cheaper when I looked last night.
Out-of-Stock General: Everything I try to buy here is always sold out.
Out-of-Stock One Item: The blue shirt I want is unavailable, when is it back?
Promo Code Invalid: Checkout says my discount code isn't valid.
Promo Code Out of Date: I got this coupon three days ago and it says it has expired.
Mistimed Billing Already Returned: You charged me for a sweater that I sent back.
Mistimed Billing Never Bought: I was billed for something I never purchased.
Shipping Status: The shipping email shows the wrong details, can you check where my parcel is?
Manage Shipping: I need my parcel sent to a different address.
Missing Item: It has been ten days and my package never arrived.
Shipping Cost: Why was delivery so expensive? Can you waive it?
Status Active: Is my premium subscription still running?
Status Due Amount: How much do I owe on my subscription?
Status Due Date: When do I have to pay my next subscription bill?
Manage Pay Bill: I'd like to pay off my subscription now.
Manage Extension: I can't pay my subscription this week, can I have more time?
Manage Dispute Bill: I think I was charged twice for my subscription.
Boots FAQ: Are the boots waterproof?
Shirt FAQ: Does the shirt shrink in the wash?
Jeans FAQ: How long are the legs on the jeans?
Jacket FAQ: Does the jacket have a hood?
Pricing FAQ: How much does gift wrapping cost?
Membership FAQ: What do I get as a gold member?
Timing FAQ: When does your annual sale start?
Policy FAQ: What is your policy on returns?
