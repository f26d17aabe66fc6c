"""What stands where: pods by UID, nodes, namespaces, and the index over them."""
