"""The language of conditions and templates: a superset of Dialogflow's, with no I/O, clock or dice."""
