"""Problems are the tasks that participants face: the options, and what each option pays."""
