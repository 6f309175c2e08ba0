"""The providers' adapters. A module is imported only when one of its models is opened."""
