"""Projects on other machines. None of this loads until a host is used."""
