"""What each turn changed on disk, and the way back."""
