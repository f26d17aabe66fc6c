"""What stands where: pods by UID, nodes, namespaces, the other objects, and the index over them."""
