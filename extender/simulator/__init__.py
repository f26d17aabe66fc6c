"""What a cluster does next: its controllers, scheduler and kubelets, played on a fork of the cache."""
