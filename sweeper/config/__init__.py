"""Read and check the configuration and the people file, and open the databases that they name."""
