int bystander() { return 0; }
