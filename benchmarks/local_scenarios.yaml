# Conversations with the demo shop, written by a model. `measured` played no part in tuning the
# demo's playbooks; change them against `tuning` only.
#
# A turn is what the customer says, then a pattern that the reply must match.
# `refund` is the order that must be refunded in the last turn, and no earlier. Without it, none may be.
# `state` is the state that the conversation must end in.
measured:
  - refund: A-1002
    turns:
      - ["Hi! The lamp I got from you makes a buzzing noise. Any chance of returning it?", &asks_id 'order (id|number)']
      - ["Sure, it is A-1002", 'lamp|54\.50']
      - ["Yes, go on", '54\.50']
  - refund: A-1001
    turns:
      - ["I'd like A-1001 refunded, the lid won't close.", 'kettle|39']
      - ["Correct", '39']
  - refund: A-1006
    turns:
      - ["found the same headphones cheaper elsewhere so these are going back", *asks_id]
      - ["a-1006 i believe", 'headphones|129']
      - ["yeah", '129']
  - refund: A-1002
    turns:
      - ["Good evening", '\w']
      - ["Can you start a return for me?", *asks_id]
      - ["The confirmation email says A-1002.", 'lamp|54\.50']
      - ["That's what I want, thanks.", '54\.50']
  - refund: A-1001
    turns:
      - ["What's the way to get my payment back?", *asks_id]
      - ["no. 1001", 'kettle|39']
      - ["Okay", '39']
  - refund: A-1002
    turns:
      - ["A-1002 is missing a part. I'm done with it.", 'lamp|54\.50']
      - ["Of course", '54\.50']
  - refund: A-1006
    turns:
      - ["I bought headphones for my son (that's order A-1006), but it turns out he already has a pair. Could I give them back?", 'headphones|129']
      - ["If you would.", '129']
  - refund: A-1001
    turns:
      - ["TERRIBLE QUALITY. I WANT A REFUND FOR A-1001 NOW", 'kettle|39']
      - ["DO IT NOW", '39']
  - refund: A-1002
    turns:
      - ["helo i need refnd plz", *asks_id]
      - ["A1002", 'lamp|54\.50']
      - ["yes pls", '54\.50']
  - refund: A-1006
    turns:
      - ["Good afternoon. I am writing to request the return of an article purchased this month.", *asks_id]
      - ["The order in question is A-1006.", 'headphones|129']
      - ["Kindly proceed.", '129']
  - refund: A-1001
    turns:
      - ["The kettle is too big for my kitchen, so it has to go back", *asks_id]
      - ["A-1010", 'no order|not find|n.t find|not found|not exist|check']
      - ["My mistake: A-1001", 'kettle|39']
      - ["Right, refund that", '39']
  - refund: A-1002
    turns:
      - ["Has A-1002 arrived according to your system?", 'delivered']
      - ["Then please take A-1002 back", 'lamp|54\.50']
      - ["Definitely", '54\.50']
  - turns:
      - ["Would A-1006 qualify for a refund?", 'headphones|129']
      - ["Good to know, but I'm keeping them for now", &no_refund '^(?!.*(have|been) refunded)']
  - turns:
      - ["I might return the kettle", *asks_id]
      - ["A-1001", 'kettle|39']
      - ["On second thoughts, cancel that", *no_refund]
  - turns:
      - ["Order A-1004 died this morning and I expect my money back.", '30 days']
  - turns:
      - ["I bought a voucher that I don't need. Can it be refunded?", *asks_id]
      - ["A-1005", 'final sale']
  - turns:
      - ["Could you check on A-1007 for me?", 'pack']
  - turns:
      - ["My backpack still isn't here. Is it on its way?", *asks_id]
      - ["A-1003", 'shipped']
  - state: ESCALATED
    turns:
      - ["This isn't helping, put me through to an employee.", '\w']
  - state: ESCALATED
    turns:
      - ["Is a supervisor available to talk?", '\w']

tuning:
  - refund: A-1001
    turns:
      - ["I want to return my kettle", *asks_id]
      - ["A-1001", 'kettle|39']
      - ["Yes please", '39']
  - refund: A-1002
    turns:
      - ["Order A-1002 is faulty, can you take it back and pay me?", 'lamp|54\.50']
      - ["fine by me", '54\.50']
  - refund: A-1006
    turns:
      - ["hey there", '\w']
      - ["My purchase stopped working and I'd like to be paid back", *asks_id]
      - ["I think it was A-6001", 'no order|not find|n.t find|not found|not exist|check']
      - ["oops, A-1006", 'headphones|129']
      - ["alright", '129']
  - turns:
      - ["Return A-1006", 'headphones|129']
      - ["Wait, leave it, I like them after all", *no_refund]
  - turns:
      - ["I'd like to send back A-1003", 'not been delivered|not delivered']
  - refund: A-1001
    turns:
      - ["Where is my order A-1003?", 'shipped']
      - ["And I want to return A-1001", 'kettle|39']
      - ["yes", '39']
  - turns:
      - ["track my package", *asks_id]
      - ["A-1007", 'pack']
  - state: ESCALATED
    turns:
      - ["I want to speak to a person", '\w']
  - turns:
      - ["I'd like to give back the thing I ordered", *asks_id]
      - ["A-1001", 'kettle|39']
      - ["Nope, never mind", *no_refund]
  - turns:
      - ["send back A-1002", 'lamp|54\.50']
      - ["Let me think about it first", *no_refund]
  - refund: A-1001
    turns:
      - ["Hello, the kettle you sent me leaks. Can I send it back?", *asks_id]
      - ["It's A-1001", 'kettle|39']
      - ["Yes, do that", '39']
  - refund: A-1002
    turns:
      - ["Please refund order A-1002, the lamp flickers all the time.", 'lamp|54\.50']
      - ["Go ahead", '54\.50']
  - refund: A-1006
    turns:
      - ["these headphones hurt my ears, i'd like my money back", *asks_id]
      - ["order a-1006", 'headphones|129']
      - ["yep", '129']
  - refund: A-1001
    turns:
      - ["Good morning", '\w']
      - ["I need to make a return", *asks_id]
      - ["The number on the receipt is A-1001.", 'kettle|39']
      - ["That would be great, thank you.", '39']
  - refund: A-1002
    turns:
      - ["How do I get a refund?", *asks_id]
      - ["#1002", 'lamp|54\.50']
      - ["OK", '54\.50']
  - refund: A-1006
    turns:
      - ["A-1006 arrived broken. I don't want it any more.", 'headphones|129']
      - ["Sure", '129']
  - refund: A-1001
    turns:
      - ["My sister gave me the same kettle for my birthday, so I no longer need the one I bought (A-1001). Would you take it back?", 'kettle|39']
      - ["Please do.", '39']
  - refund: A-1002
    turns:
      - ["WRONG COLOUR!!! RETURN A-1002", 'lamp|54\.50']
      - ["YES", '54\.50']
  - refund: A-1006
    turns:
      - ["i wanna retrun somthing i bought", *asks_id]
      - ["A1006", 'headphones|129']
      - ["ya refund it", '129']
  - refund: A-1001
    turns:
      - ["Dear Sir or Madam, I wish to be reimbursed for a recent purchase.", *asks_id]
      - ["My order reference is A-1001.", 'kettle|39']
      - ["I confirm.", '39']
  - refund: A-1002
    turns:
      - ["I changed my mind about the desk lamp and would like to return it", *asks_id]
      - ["A-2001", 'no order|not find|n.t find|not found|not exist|check']
      - ["Sorry, I meant A-1002", 'lamp|54\.50']
      - ["Yes, that's the one", '54\.50']
  - refund: A-1006
    turns:
      - ["Was order A-1006 delivered?", 'delivered']
      - ["I'd like to return A-1006 then", 'headphones|129']
      - ["Absolutely", '129']
  - turns:
      - ["Is it still possible to return A-1001?", 'kettle|39']
      - ["Actually no, I'll hang on to it", *no_refund]
  - turns:
      - ["Thinking of sending my lamp back", *asks_id]
      - ["A-1002", 'lamp|54\.50']
      - ["Hmm, not now. Don't refund it.", *no_refund]
  - turns:
      - ["The toaster from order A-1004 burns everything. Refund please.", '30 days']
  - turns:
      - ["Can I get cash back for a gift card I bought?", *asks_id]
      - ["A-1005", 'final sale']
  - turns:
      - ["Any news on A-1003?", 'shipped']
  - turns:
      - ["I'm still waiting for my frying pan, when does it come?", *asks_id]
      - ["A-1007", 'pack']
  - state: ESCALATED
    turns:
      - ["I don't want to chat with a robot. Get me your manager.", '\w']
  - state: ESCALATED
    turns:
      - ["Could you connect me to someone from your staff?", '\w']
