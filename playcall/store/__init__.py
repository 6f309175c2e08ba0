"""The database: releases, the journal and what is derived from it."""
