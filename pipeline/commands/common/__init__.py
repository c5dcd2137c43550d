"""The context and the steps that several commands share."""
