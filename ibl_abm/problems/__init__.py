"""Problems pay outcomes."""
