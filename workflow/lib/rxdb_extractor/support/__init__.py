"""What any program needs: nothing here knows about censuses."""
