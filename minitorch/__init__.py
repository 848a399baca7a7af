"""minitorch"""
