"""What a fit is: a posterior over functions of the standardised inputs."""
