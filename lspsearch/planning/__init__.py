"""From a study file to a plan: everything checked and decided, and nothing yet trained or stored."""
