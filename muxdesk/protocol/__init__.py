"""What crosses between the service and its clients, and how."""
