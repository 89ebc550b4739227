"""Reading LangGraph's checkpoint tables, with no agent code and without LangGraph."""
